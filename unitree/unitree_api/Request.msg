# The parameter is JSON.
RequestHeader header
string parameter
uint8[] binary
