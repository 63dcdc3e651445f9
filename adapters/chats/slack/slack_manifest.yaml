display_information:
  name: Threadwarden
  description: The on-call bot for coding agents
features:
  bot_user:
    display_name: threadwarden
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  slash_commands:
    - command: /warden
      description: Any Threadwarden command
      usage_hint: status | summary | help
      should_escape: false
    - command: /steer
      description: Send a reason's message into a running turn
      usage_hint: t7 stale_progress
      should_escape: false
    - command: /abort
      description: Stop a turn, its commands and its goal
      usage_hint: t7 explicit_abort
      should_escape: false
    - command: /approve-handoff
      description: Release a held handoff
      usage_hint: t7 user_request
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - chat:write
      - commands
      - files:write
      - groups:history
      - im:history
      - pins:write
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - app_mention
      - message.channels
      - message.groups
      - message.im
