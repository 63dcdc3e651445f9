"""Works out what a turn's last message means from its wording, with no model."""
