"""Running under the user's service manager."""
