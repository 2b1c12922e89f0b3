"""Where records come from: whole files, followed files, standard input, Kafka, CloudWatch."""
