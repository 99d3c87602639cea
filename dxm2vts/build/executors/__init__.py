"""Where jobs run. Each executor turns a setup and jobs into results, in any order, and survives its workers' deaths."""
