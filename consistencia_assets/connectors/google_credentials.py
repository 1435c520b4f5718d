"""What BigQuery and Pub/Sub share."""

NO_CREDENTIALS = (
    "Google Cloud credentials are missing or no longer valid. Run `gcloud auth application-default login`,"
    " or set GOOGLE_APPLICATION_CREDENTIALS."
)
