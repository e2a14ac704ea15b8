"""What the speed and growth benchmarks share: a fake model, the two servers and the load on them."""
