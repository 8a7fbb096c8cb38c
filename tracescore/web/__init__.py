"""What the admin port serves."""
