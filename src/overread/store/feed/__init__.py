"""The chart that the HL7 feed and loaded files give, kept in our own database and read with the store's."""
