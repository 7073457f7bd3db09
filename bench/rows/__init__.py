"""The rows of the benchmark. Each yields its comparisons."""
