"""The records that the rules read and change, and the enums that they share."""
