# Not used here.
int32 priority
bool noreply
