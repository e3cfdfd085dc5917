"""Services that run a call themselves: HTTP plugins and the execution callback."""
