"""The DICOM port: asking archives for a patient's studies, and fetching one into our PACS."""

import logging

# These write queries and answers, which name the patient, at every level. Our own errors give the cause.
for _library in ("pynetdicom", "pydicom", "dicomweb_client", "urllib3"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)
