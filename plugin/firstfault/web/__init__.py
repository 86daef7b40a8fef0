"""The routes, templates and assets of the page and the API."""
