"""The release gate: pins, anchors, the four-way replay, the decision and its evidence."""
