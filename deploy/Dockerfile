# From the root of the checkout: docker build -f deploy/Dockerfile -t ballast .
ARG BASE=debian:12-slim

# Everything but the binary. It comes first so that `--target runtime` compiles nothing.
FROM ${BASE} AS runtime
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      ca-certificates curl libabsl20220623 libcurl4 libdeflate0 libfmt9 libpq5 \
      libprometheus-cpp-pull1.0 libprotobuf-lite32 libre2-9 libsimdjson14 libspdlog1.10 \
      libsqlite3-0 libtomlplusplus3 libzmq5 tzdata \
 && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 7470 --user-group --create-home ballast \
 && install -d -o ballast -g ballast -m 0700 /var/lib/ballast /keys/worker /keys/client
COPY deploy/example /opt/ballast/example
USER 7470:7470
WORKDIR /home/ballast
CMD ["ballast", "--help"]

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/install-packages scripts/
COPY scripts/packages/build scripts/packages/
RUN scripts/install-packages build
COPY . .
RUN cmake -S . -B build -G Ninja -C cmake/unity.cmake \
 && CCACHE_DISABLE=1 cmake --build build --parallel "$(nproc)" --target ballast \
 && strip build/ballast

FROM runtime
COPY --from=build /src/build/ballast /usr/local/bin/ballast
