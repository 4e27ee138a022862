# 0 is success.
int32 code
