"""Ways in and out for other systems: the signed inbox, chat and the outbox."""
