# The data is JSON.
ResponseHeader header
string data
int8[] binary
