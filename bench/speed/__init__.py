"""Measures modelmirror beside nginx, Varnish and Traffic Server. See docs/performance.md."""
