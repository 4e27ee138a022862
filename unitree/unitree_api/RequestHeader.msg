# The bridge sets only the identity.
RequestIdentity identity
RequestLease lease
RequestPolicy policy
