# Not used here.
int64 id
