"""The parts of `tracescore eval-measure`, which stands in for the fullsend command of that name."""
