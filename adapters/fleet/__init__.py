"""The link between a gateway and its nodes. Only `link` and `certificates` need the extra."""
