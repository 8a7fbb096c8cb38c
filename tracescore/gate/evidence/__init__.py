"""The evidence bundle: the files that `gate run` leaves for people and for CI."""
