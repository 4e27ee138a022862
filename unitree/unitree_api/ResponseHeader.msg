# Ties a response to its request.
RequestIdentity identity
ResponseStatus status
