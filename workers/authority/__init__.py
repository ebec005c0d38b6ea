"""Link entities to the records of an authority."""
