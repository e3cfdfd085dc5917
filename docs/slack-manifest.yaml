# Replace https://baize.example.com with your public_url.
display_information:
  name: Baize
  description: An agent for your services. Every write waits for a person.
features:
  bot_user:
    display_name: baize
    always_online: true
  app_home:
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - chat:write
      - im:history
settings:
  event_subscriptions:
    request_url: https://baize.example.com/v0/slack/events
    bot_events:
      - app_mention
      - message.im
  interactivity:
    is_enabled: true
    request_url: https://baize.example.com/v0/slack/interactions
  org_deploy_enabled: false
  socket_mode_enabled: false
  token_rotation_enabled: false
