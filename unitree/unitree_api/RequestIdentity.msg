# A response repeats its request's id. api_id chooses the call.
int64 id
int64 api_id
