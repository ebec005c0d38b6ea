"""Content-Security-Policy headers. No policy allows inline scripts or eval."""

_BASE_DIRECTIVES = {
    "default-src": "'none'",
    "script-src": "'self'",
    "style-src": "'self'",
    "font-src": "'self'",
    # Thumbnails and crops are loaded from the source image servers.
    "img-src": "*",
    "connect-src": "'self'",
    "form-action": "'self'",
    "base-uri": "'none'",
    "frame-ancestors": "'none'",
}


def _serialize_policy(directives: dict[str, str]) -> str:
    return "; ".join(f"{name} {sources}" for name, sources in directives.items())


STRICT_POLICY = _serialize_policy(_BASE_DIRECTIVES)


def build_docs_policy(package_url: str) -> str:
    return _serialize_policy(_build_package_directives(package_url))


def build_viewer_policy(package_url: str) -> str:
    """Allow a viewer to load IIIF documents, media and IIIF Auth frames from any origin."""
    remote_directives = {"connect-src": "* data: blob:", "media-src": "* blob:", "frame-src": "*"}
    return _serialize_policy(
        _build_package_directives(package_url) | remote_directives | {"worker-src": "'self' blob:"}
    )


def _build_package_directives(package_url: str) -> dict[str, str]:
    """Allow the package's files, and the inline styles and data-URL icons that it uses."""
    sources = "'self'" if package_url.startswith("/") else f"'self' {package_url}/"
    return _BASE_DIRECTIVES | {
        "script-src": sources,
        "style-src": f"{sources} 'unsafe-inline'",
        "font-src": f"{sources} data:",
        "img-src": "* data: blob:",
    }
