"""Model judges: what they are asked, how their replies are read, and the limits on calling them."""
