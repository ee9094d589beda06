"""The project's own formats: priors, m-reps, results and reports."""
