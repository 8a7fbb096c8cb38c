"""Statistics on scores, as pure functions of counts."""
