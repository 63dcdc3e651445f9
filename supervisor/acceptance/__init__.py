"""What happens at the end of a turn under a contract, up to the verdict."""
