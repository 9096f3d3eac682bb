CREATE TABLE raw_orders (id INT, customer_id INT, status STRING, amount INT, updated_at TIMESTAMP, region STRING) USING parquet;
CREATE TABLE raw_customers (id INT, tier STRING, updated_at TIMESTAMP) USING parquet;
CREATE TABLE erasure_requests (customer_id INT) USING parquet;
CREATE TABLE erased_orders (id INT) USING parquet;

INSERT INTO raw_orders VALUES
  (1, 1, 'open', 10, TIMESTAMP'2024-01-01', 'eu'),
  (2, 2, 'open', 20, TIMESTAMP'2024-01-01', 'eu'),
  (3, 3, 'open', 30, TIMESTAMP'2024-01-01', 'us'),
  (4, 9, 'open', 40, TIMESTAMP'2024-01-01', 'us');
INSERT INTO raw_customers VALUES (1, 'basic', TIMESTAMP'2024-01-01'), (2, 'basic', TIMESTAMP'2024-01-01');
INSERT INTO erasure_requests VALUES (9);
