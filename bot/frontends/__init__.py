"""The ways in which people and other agents reach the commands of a running bot."""
