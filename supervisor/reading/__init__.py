"""What a turn's last message means, read offline from its wording."""
