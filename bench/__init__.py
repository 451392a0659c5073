"""The benchmark of weir against its peers. Run it with `python3 -m bench`."""
