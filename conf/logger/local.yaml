# Only the files in the run folder, which are always written.
{}
