# IRIS for Health Community with a FHIR R4 endpoint, Orthanc as the PACS, and Overread beside them. See docs/running.md.
name: overread

x-iris-image: &iris-image ${IRIS_IMAGE:-intersystems/irishealth-community:2026.2}

services:
  # A new volume belongs to root, and IRIS runs as user 51773.
  iris-volume:
    image: *iris-image
    user: root
    entrypoint: ["chown", "51773:51773", "/durable"]
    network_mode: none
    volumes:
      - iris:/durable

  iris:
    image: *iris-image
    entrypoint: ["/bin/bash", "/setup/start.sh"]
    init: true
    depends_on:
      iris-volume:
        condition: service_completed_successfully
    # The Community edition does not start if it sees more than 20 cores, and a quota hides none.
    cpuset: ${IRIS_CPUSET:-0-1}
    environment:
      ISC_DATA_DIRECTORY: /durable/iris
      IRIS_ADMIN_PASSWORD: ${IRIS_ADMIN_PASSWORD:?set IRIS_ADMIN_PASSWORD, for the built-in accounts of IRIS}
      IRIS_CLIENT_PASSWORD: &client-password ${IRIS_CLIENT_PASSWORD:?set IRIS_CLIENT_PASSWORD, for the user overread}
    volumes:
      - iris:/durable
      - ./fhir/iris:/setup:ro
    ports:
      - 127.0.0.1:52773:52773
    healthcheck:
      test: ["CMD-SHELL", "test -f /tmp/overread-ready && iris qlist IRIS | grep -q running"]
      interval: 10s
      start_period: 10m
    stop_grace_period: 1m
    restart: unless-stopped

  pacs:
    image: ${ORTHANC_IMAGE:-orthancteam/orthanc:24.10.1}
    environment:
      ORTHANC_JSON: >-
        {"DicomAet": "PACS", "DefaultEncoding": "Utf8", "AuthenticationEnabled": true,
        "RegisteredUsers": {"overread": "${IRIS_CLIENT_PASSWORD}"},
        "DicomModalities": {"overread": ["OVERREAD", "overread", 104]}}
    volumes:
      - pacs:/var/lib/orthanc/db
    ports:
      - 127.0.0.1:8042:8042
      - 127.0.0.1:4242:4242
    restart: unless-stopped

  overread:
    build: .
    init: true
    depends_on:
      iris:
        condition: service_healthy
      pacs:
        condition: service_started
    environment:
      OVERREAD_FHIR_URL: http://iris:52773/fhir/r4
      OVERREAD_FHIR_USER: overread
      OVERREAD_FHIR_PASSWORD: *client-password
      OVERREAD_IRIS_HOST: iris
      OVERREAD_IRIS_USERNAME: overread
      OVERREAD_IRIS_PASSWORD: *client-password
      # Set it to ask the pacs service, which then decides what is in PACS. docs/running.md has the entry.
      OVERREAD_ARCHIVES: ${OVERREAD_ARCHIVES:-}
      # Docker's bridge networks; the port is published on 127.0.0.1 only.
      OVERREAD_MLLP_ALLOW: '["172.16.0.0/12","192.168.0.0/16"]'
      # With two for vectors, six of the Community edition's eight connections, so that a person can still sign in.
      OVERREAD_FHIR_CONNECTIONS: 4
    volumes:
      - data:/data
    ports:
      - 127.0.0.1:8080:8080
      - 127.0.0.1:2575:2575
    read_only: true
    tmpfs:
      - /tmp
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  iris:
  pacs:
  data:
