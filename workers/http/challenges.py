"""Recognize an HTTP 403 that blocks automated clients, and so says nothing about the resource."""

import re

import httpx

# Set by Cloudflare, AWS WAF, DataDome and Vercel on a challenge, and by any host on a rate limit.
_CHALLENGE_HEADERS = (
    *("cf-mitigated", "x-amzn-waf-action", "x-datadome", "x-vercel-mitigated"),
    "retry-after",
)
_CHALLENGE_TEXT = re.compile(
    rb"just a moment|cf[_-]chl|attention required|checking your browser|captcha|anubis"
    rb"|_incapsula_|ddos.guard|not a (?:ro)?bot|(?:are|re) (?:a )?human|enable javascript and"
    rb"|rate.limit|too many requests",
    re.IGNORECASE,
)


def is_challenge(headers: httpx.Headers, body: bytes) -> bool:
    return any(name in headers for name in _CHALLENGE_HEADERS) or bool(_CHALLENGE_TEXT.search(body))
