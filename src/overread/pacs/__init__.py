"""The DICOM port: asking archives for a patient's studies, and fetching one into our PACS."""
