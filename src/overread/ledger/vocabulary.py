"""The canonical URLs of what we write. ``profiles/`` and ``terminology/`` define each of them.

They are identifiers, not addresses: ``.example`` is reserved, so they can never belong to someone else.
"""

BASE = "https://overread.example/fhir"

TAGS = f"{BASE}/CodeSystem/tag"
RECORD_KINDS = f"{BASE}/CodeSystem/record-kind"
AUDIT_ACTIONS = f"{BASE}/CodeSystem/audit-action"
AUDIT_KEYS = f"{BASE}/CodeSystem/audit-key"
SUMMARY_KEYS = f"{BASE}/CodeSystem/summary-key"
TASK_CODES = f"{BASE}/CodeSystem/task"

RECORD_IDS = f"{BASE}/sid/record"
CASE_IDS = f"{BASE}/sid/case"
CACHE_KEYS = f"{BASE}/sid/cache-key"
REQUEST_IDS = f"{BASE}/sid/request"
SUMMARY_IDS = f"{BASE}/sid/summary"
USERS = f"{BASE}/sid/user"
AE_TITLES = f"{BASE}/sid/ae-title"

DEFINITIONS = f"{BASE}/StructureDefinition/"
