"""The parts of build/bench, and the harness that they share."""
