# Installs the Debian package on a bare system, and runs the demo there.
FROM ballast-test/debian:12
COPY . /tmp/package
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
      /tmp/package/ballast_*.deb ieee-data python3 >/dev/null \
 && dpkg -L ballast | grep -q 'man1/ballast\.1' \
 && dpkg -L ballast | grep -q 'completions/ballast' \
 && BALLAST=/usr/bin/ballast /tmp/package/scripts/demo
