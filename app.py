"""For `gunicorn -k gevent app:app`. BAIZE_CONFIG names the configuration file."""

from baize.wsgi import app

__all__ = ["app"]
