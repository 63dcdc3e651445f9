"""From the rules' effects to messages in the chats."""
