"""The commands that install, check, back up and demonstrate the bot."""
