"""One pipeline step on files or uploads, without a volume."""
