"""`wifi-seated`: the size of a seated crowd, from the bandwidth of its fidgeting."""
