<Configuration>
  <Appenders>
    <File name="file" fileName="${sys:storm.log.dir}/${sys:storm.id:-daemons}-${sys:worker.port:-0}.log">
      <PatternLayout pattern="%d{HH:mm:ss.SSS} %p %c{1} %msg%n" />
    </File>
  </Appenders>
  <Loggers>
    <Logger name="org.apache.storm.shade" level="warn" />
    <Root level="info">
      <AppenderRef ref="file" />
    </Root>
  </Loggers>
</Configuration>
