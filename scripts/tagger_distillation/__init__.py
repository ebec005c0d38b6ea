"""Train the bundled tagger by distillation. Its model card lists the commands."""
