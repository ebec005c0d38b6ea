"""Rule-based document types: score declared characteristics and combine the evidence."""
