"""Clinical prose and speech as terms: lexicons, figures and units, turns of a talk, and what is denied."""
