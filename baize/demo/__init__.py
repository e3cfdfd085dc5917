"""A sample ticket service and a scripted model, which the runtime reaches over HTTP like real ones."""
