"""From typed words or a button to a reply, the same for every face."""
