import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Timestamp;
import java.sql.Types;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.hive.jdbc.HiveStatement;

/**
 * Uses Hive's JDBC driver as it is told. Each line of input is a JSON array of a command and its
 * arguments, and gets one line of JSON in reply. harness/jdbc.py is the other side.
 */
public class JdbcClient {
  private Connection connection;
  private HiveStatement started;
  private FutureTask<Integer> outcome;

  public static void main(String[] args) throws Exception {
    Class.forName("org.apache.hive.jdbc.HiveDriver");
    var replies = System.out;
    System.setOut(System.err);
    var json = new ObjectMapper();
    var client = new JdbcClient();
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      var reply = new LinkedHashMap<String, Object>();
      try {
        reply.put("value", client.run(json.readTree(line)));
      } catch (SQLException error) {
        reply.put("error", error.getMessage());
        reply.put("state", error.getSQLState());
      }
      replies.write(json.writeValueAsBytes(reply));
      replies.println();
    }
  }

  private Object run(JsonNode command) throws Exception {
    String text = command.path(1).asText();
    switch (command.get(0).asText()) {
      case "connect" -> connection = DriverManager.getConnection(text, command.get(2).asText(), "unused");
      case "close" -> connection.close();
      case "start" -> start(text, command.get(2).asInt());
      case "cancel" -> cancel();
      case "manualCommit" -> connection.setAutoCommit(false);
      case "commit" -> connection.commit();
      case "rollback" -> connection.rollback();
      case "finish" -> {
        return finish();
      }
      case "executeQuery" -> {
        return executeQuery(text);
      }
      case "executePrepared" -> {
        return executePrepared(text, command.get(2));
      }
      case "metadata" -> {
        return metadata(text);
      }
      case "driverVersion" -> {
        return connection.getMetaData().getDriverVersion();
      }
      default -> throw new IllegalArgumentException(command.toString());
    }
    return null;
  }

  /** Calls executeUpdate in a thread of its own. */
  private void start(String sql, int timeoutSeconds) throws SQLException {
    started = (HiveStatement) connection.createStatement();
    started.setQueryTimeout(timeoutSeconds);
    outcome = new FutureTask<>(() -> started.executeUpdate(sql));
    var thread = new Thread(outcome);
    thread.setDaemon(true);
    thread.start();
  }

  /** The driver drops a cancel until it has the operation's handle, and a log line proves that it has. */
  private void cancel() throws SQLException {
    while (started.getQueryLog().isEmpty() && !outcome.isDone()) {
      Thread.yield();
    }
    started.cancel();
  }

  private int finish() throws Exception {
    try (Statement closed = started) {
      return outcome.get();
    } catch (ExecutionException failure) {
      throw failure.getCause() instanceof SQLException error ? error : failure;
    }
  }

  private List<Map<String, Object>> executeQuery(String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      return rows(statement.executeQuery(sql));
    }
  }

  /** Each parameter is a pair of its type and its text. */
  private int executePrepared(String sql, JsonNode parameters) throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int index = 1; index <= parameters.size(); index++) {
        JsonNode parameter = parameters.get(index - 1);
        String value = parameter.get(1).asText();
        switch (parameter.get(0).asText()) {
          case "str" -> statement.setString(index, value);
          case "int" -> statement.setInt(index, Integer.parseInt(value));
          case "Decimal" -> statement.setBigDecimal(index, new BigDecimal(value));
          case "date" -> statement.setDate(index, Date.valueOf(value));
          case "datetime" -> statement.setTimestamp(index, Timestamp.valueOf(value));
          case "NoneType" -> statement.setNull(index, Types.VARCHAR);
          default -> throw new IllegalArgumentException(parameter.toString());
        }
      }
      return statement.executeUpdate();
    }
  }

  private Map<String, Object> metadata(String schema) throws SQLException {
    DatabaseMetaData metadata = connection.getMetaData();
    return Map.of(
        "product", metadata.getDatabaseProductName(),
        "version", metadata.getDatabaseProductVersion(),
        "schemas", rows(metadata.getSchemas(null, schema)),
        "tables", rows(metadata.getTables(null, schema, "%", null)),
        "columns", rows(metadata.getColumns(null, schema, "%", null)),
        "tableTypes", rows(metadata.getTableTypes()),
        "types", rows(metadata.getTypeInfo()));
  }

  private static List<Map<String, Object>> rows(ResultSet result) throws SQLException {
    try (result) {
      var columns = result.getMetaData();
      var rows = new ArrayList<Map<String, Object>>();
      while (result.next()) {
        var row = new LinkedHashMap<String, Object>();
        for (int column = 1; column <= columns.getColumnCount(); column++) {
          row.put(columns.getColumnLabel(column), result.getObject(column));
        }
        rows.add(row);
      }
      return rows;
    }
  }
}
