"""The Slack app. Importing its modules needs the extra `slack`."""
